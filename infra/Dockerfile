# From the repository's root:
#   docker build -f infra/Dockerfile -t steadyreel:cpu .
#   docker build -f infra/Dockerfile -t steadyreel:cuda --build-arg TORCH_BACKEND=cu132 .
# PyTorch's wheels bring CUDA's libraries and the node brings the driver, so both images have one base.
FROM python:3.14-slim

# KubeRay's health probes call wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir "uv==0.14.1" \
    && useradd --create-home --uid 1000 steadyreel

ARG TORCH_BACKEND=cpu
RUN --mount=type=bind,target=/source \
    uv pip install --system --no-cache --compile-bytecode --torch-backend "$TORCH_BACKEND" \
    --constraint /source/constraints.txt /source

# `video` lets the NVIDIA runtime mount NVENC and NVDEC.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled:

USER 1000
WORKDIR /home/steadyreel
# A Ray head that finds this file does not ask the metadata addresses which cloud it is on.
RUN echo '{}' > ray_bootstrap_config.yaml
COPY jobs jobs
CMD ["steadyreel", "--help"]
