# For NVIDIA GPU nodes. torch's wheels bring CUDA 13 with them, and the host brings the driver (580 or newer).
ARG BASE=python:3.11.14-slim-bookworm
FROM ${BASE}

# torch.compile needs a compiler at run time. Debian drops superseded builds, so pinning one would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

# The dependencies change rarely, so they get a layer of their own.
COPY docker/requirements.txt /opt/ordseg/
RUN pip install --no-cache-dir --requirement /opt/ordseg/requirements.txt

COPY pyproject.toml README.md LICENSE /opt/ordseg/
COPY ordseg /opt/ordseg/ordseg
COPY configs /opt/ordseg/configs
RUN pip install --no-cache-dir --no-deps /opt/ordseg \
    && useradd --uid 1000 --no-create-home ordseg \
    && install --directory --mode 1777 /cache /workspace

# Under --user there is no home and no passwd entry, so everything that wants either is told where to look.
ENV HOME=/cache \
    USER=ordseg \
    HF_HOME=/cache/huggingface \
    TORCHINDUCTOR_CACHE_DIR=/cache/inductor \
    PYTHONPATH=/workspace \
    PYTHONUNBUFFERED=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /workspace
ENTRYPOINT ["ordseg"]
CMD ["--help"]
