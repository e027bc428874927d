# PostgreSQL with the synthetic demo data, and pg-anon beside it. The passwords are for this demo only.
#
#   docker compose run --rm pg-anon publish --table patients --k 10 --grant analyst
#   docker compose exec postgres psql -U analyst clinic -c 'TABLE anonymized.patients LIMIT 10'
#   docker compose down --volumes
name: pg-anon

x-pg-anon: &pg-anon
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    PGHOST: postgres
    PGDATABASE: clinic
    PGUSER: dba
    PGPASSWORD: demo
  volumes:
    - compiled:/home/pg-anon/.cache

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_PASSWORD: demo
    ports:
      - 127.0.0.1:${PG_ANON_PORT:-54320}:5432
    volumes:
      - data:/var/lib/postgresql
      - ./roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    healthcheck:
      # Over TCP, because the image's set-up server answers on the socket before the roles exist.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 1s
      retries: 60

  demo-data:
    <<: *pg-anon
    command: [demo, --load-only]
    depends_on:
      postgres:
        condition: service_healthy

  pg-anon:
    <<: *pg-anon
    command: [publish, --table, patients, --k, "10", --grant, analyst]
    depends_on:
      demo-data:
        condition: service_completed_successfully

volumes:
  data:
  compiled:
