from sandproof.cli import main

main()
