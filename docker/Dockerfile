# docker build -f docker/Dockerfile -t motecast .
# docker build -f docker/Dockerfile -t motecast:cuda --build-arg TORCH=cuda .
ARG TORCH=cpu

FROM python:3.11-slim-bookworm AS base
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/motecast/bin:$PATH
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp motecast \
    && install -d -m 700 -o motecast -g motecast /data

FROM base AS torch-cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m venv /opt/motecast && pip install --no-cache-dir --index-url "$TORCH_INDEX" torch==2.13.0

# The default Linux build of torch brings its own CUDA libraries, and the container runtime adds the driver.
FROM base AS torch-cuda
RUN python -m venv /opt/motecast && pip install --no-cache-dir torch==2.13.0
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility MOTECAST_DEVICE=cuda

# hadolint ignore=DL3006
FROM torch-$TORCH
# Kernels compiled for the builder's own processor would be compiled again at each start on any other.
ENV NUMBA_CPU_NAME=generic
RUN --mount=target=/source,rw pip install --no-cache-dir /source \
    && install /source/docker/entrypoint /opt/motecast/bin/ \
    && XDG_CACHE_HOME=/opt/motecast/kernels python /source/docker/compile_kernels.py

USER 10001:10001
ENV MOTECAST_HOST=0.0.0.0 MOTECAST_DATA_DIR=/data XDG_CACHE_HOME=/tmp/cache
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", \
    "import os, urllib.request as u; u.urlopen(f'http://127.0.0.1:{os.getenv(\"MOTECAST_PORT\", 8000)}/readyz')"]
ENTRYPOINT ["entrypoint"]
CMD ["serve"]
