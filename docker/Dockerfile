# From the repository's root: docker build -f docker/Dockerfile -t pg-anon .
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/pg-anon && /opt/pg-anon/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
COPY --from=build /opt/pg-anon /opt/pg-anon
RUN useradd --create-home pg-anon && install -d -o pg-anon /home/pg-anon/.cache
USER pg-anon
WORKDIR /home/pg-anon
ENV PATH=/opt/pg-anon/bin:$PATH NUMBA_CACHE_DIR=/home/pg-anon/.cache/numba
ENTRYPOINT ["pg-anon"]
CMD ["--help"]
