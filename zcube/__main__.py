from zcube.cli import main

main()
