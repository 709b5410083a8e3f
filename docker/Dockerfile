# docker build -f docker/Dockerfile -t motecast .
FROM python:3.11-slim

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN pip install --index-url "$TORCH_INDEX" torch==2.13.0

COPY . /source
RUN pip install /source && rm -r /source \
    && useradd --create-home --uid 10001 motecast && install -d -o motecast /data

USER 10001
ENV MOTECAST_HOST=0.0.0.0 MOTECAST_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=120s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["motecast"]
CMD ["serve"]
