from fstmt.cli.app import main

main()
