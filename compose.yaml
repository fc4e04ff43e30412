name: trialbook

x-trialbook: &trialbook
  build: .
  init: true
  restart: unless-stopped
  environment:
    TRIALBOOK_DATABASE_URL: postgresql://trialbook@postgres:5432/trialbook
    # Apart from the URL, so that it may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random secret}
    TRIALBOOK_REDIS_URL: redis://valkey:6379
    TRIALBOOK_ADMIN_TOKEN: ${TRIALBOOK_ADMIN_TOKEN:?set it to a long random secret}
  depends_on:
    migrate: { condition: service_completed_successfully }
    valkey: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: >-
      postgres -c max_connections=200 -c shared_buffers=256MB -c max_wal_size=2GB -c jit=off
      -c default_toast_compression=lz4
    shm_size: 512m
    environment:
      POSTGRES_USER: trialbook
      POSTGRES_DB: trialbook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random secret}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first-start server answers on the socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=trialbook]
      interval: 2s
      retries: 30

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
      retries: 30

  migrate:
    <<: *trialbook
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *trialbook
    command: [api, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s

  worker:
    <<: *trialbook
    command: [worker]

volumes:
  postgres:
