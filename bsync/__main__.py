from bsync.tools.cli import main

main(prog_name="bsync")
