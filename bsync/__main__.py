from bsync.cli import main

main(prog_name="bsync")
