from spanlane.cli import main

main()
