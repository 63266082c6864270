from fluesense.cli import main

main()
