# From the repository's root: docker build -f deploy/Dockerfile -t spanlane:0.2.0 .
FROM python:3.11-slim-trixie AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY processor processor
# processor/spanlane/features/skills/values.py is a link to it.
COPY sdk_shim/spanlane_sdk/_contract.py sdk_shim/spanlane_sdk/
RUN python -m venv /opt/spanlane
RUN /opt/spanlane/bin/pip install --no-cache-dir --constraint constraints.txt pip
RUN /opt/spanlane/bin/pip install --no-cache-dir --constraint constraints.txt --build-constraint constraints.txt .

FROM python:3.11-slim-trixie
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home spanlane \
    && install -d -o spanlane -g spanlane /data /setup/secrets /setup/spanlane /setup/clickhouse /setup/grafana
COPY --from=build /opt/spanlane /opt/spanlane
COPY --chmod=644 deploy/provision.py /opt/provision.py
ENV PATH=/opt/spanlane/bin:$PATH SPANLANE_HOST=0.0.0.0 SPANLANE_DATA=/data
USER 10001:10001
EXPOSE 4317 4318 8123
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:4318/readyz')"]
CMD ["spanlane", "serve"]
