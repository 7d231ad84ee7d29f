"""Translation memories: finding stored pairs, exactly or closely, and planning the repair of a close one."""
