# A benchmark's environment, for the Docker sandbox. `classmill bench env --image NAME` builds it,
# and supplies requirements.txt.
ARG BASE=python:3.12.11-slim-bookworm
FROM ${BASE}

COPY requirements.txt /opt/requirements.txt
# Some packages come only as source. The compiler does not stay.
RUN if [ -s /opt/requirements.txt ]; then \
        apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev \
        && python -m pip install --no-cache-dir --requirement /opt/requirements.txt \
        && apt-get purge --yes --auto-remove gcc libc6-dev && rm -rf /var/lib/apt/lists/*; \
    fi
ARG NLTK_DATA_NAMES=""
RUN if [ -n "${NLTK_DATA_NAMES}" ]; then \
        python -m nltk.downloader --exit-on-error --dir /usr/local/nltk_data ${NLTK_DATA_NAMES} \
        && chmod -R a+rX,go-w /usr/local/nltk_data; \
    fi
