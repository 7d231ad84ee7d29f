"""The decoder: beam search through the composition of input lattices, units and scoring machines.

Start at `decoder.decode`. It fills a `match_chart`, runs `beam_search` to build a `trellis`, and reads the result out
with `backtrace`.
"""
