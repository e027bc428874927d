from pg_anon.cli import main

main(prog_name="pg-anon")
