# classmill with its pinned dependencies. The Prefect server runs from this image too, so the
# server and its clients always have one version.
FROM python:3.12.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates curl git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home classmill

WORKDIR /opt/classmill
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt ".[dask]"

USER classmill
ENV PYTHONUNBUFFERED=1
CMD ["classmill", "--help"]
