from sgcrypt.cli import main

main()
