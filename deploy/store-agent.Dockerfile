# From the root of the checkout: docker build -f deploy/store-agent.Dockerfile -t sidelight-store-agent .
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
    SIDELIGHT_STATE=/var/lib/sidelight
VOLUME ["/var/lib/sidelight", "/var/cache/sidelight"]
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8080'); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["store-agent"]
# It needs SIDELIGHT_TOKEN, since other machines can reach it.
CMD ["serve", "--model", "/var/lib/sidelight/model.npz", "--state", "/var/lib/sidelight", "--listen", "0.0.0.0:8080"]
