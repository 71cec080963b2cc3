from predtask.cli.main import main

main()
