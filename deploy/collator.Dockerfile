# From the root of the checkout: docker build -f deploy/collator.Dockerfile -t sidelight-collator .
FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/sidelight \
    && /opt/sidelight/bin/pip install --no-cache-dir --constraint /source/deploy/constraints.txt /source

FROM python:3.14-slim
# The wheel of `implicit` needs OpenMP's library, and does not bring it.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/sidelight /opt/sidelight
RUN useradd --uid 10001 --no-create-home --home-dir /var/cache/sidelight --shell /usr/sbin/nologin sidelight \
    && install -d -o 10001 -m 700 /var/lib/sidelight /var/cache/sidelight /invites
USER 10001
# Numba keeps its machine code in the cache, and large files spill there.
ENV PATH=/opt/sidelight/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/sidelight/numba \
    TMPDIR=/var/cache/sidelight \
    SIDELIGHT_STATE=/var/lib/sidelight \
    SIDELIGHT_LISTEN=0.0.0.0:7443
VOLUME ["/var/lib/sidelight", "/var/cache/sidelight"]
EXPOSE 7443
HEALTHCHECK --interval=60s --timeout=20s --start-period=180s CMD ["collator", "health"]
ENTRYPOINT ["collator"]
CMD ["serve"]
