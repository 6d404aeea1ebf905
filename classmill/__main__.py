from classmill.cli.main import main

main()
