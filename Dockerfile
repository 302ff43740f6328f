# docker build -t loco-ray:cpu .
# docker build -t loco-ray:cuda --build-arg TORCH_INDEX=https://download.pytorch.org/whl/cu130 .
# torch's CUDA wheels bring their own libraries, so both images have the same base, Python and Ray.
FROM python:3.11-slim-bookworm
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu

# Ray's launcher needs rsync and ssh, KubeRay's probes wget, and Triton a C compiler.
# Where the SSH user's id is not 1000, the launcher also takes its two files over with sudo, which may do nothing else.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev openssh-client procps rsync sudo wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --user-group --shell /bin/bash ray \
    && printf 'ray ALL=(root) NOPASSWD: /usr/bin/chown 1000\\:1000 /home/ray/ray_bootstrap_%s\n' config.yaml key.pem \
        >/etc/sudoers.d/ray \
    && chmod 440 /etc/sudoers.d/ray \
    && visudo --check \
    && install --directory --owner ray /home/ray/app
USER 1000
WORKDIR /home/ray/app
# Ray's launcher reads HOME to place its token, and without one takes /root.
ENV HOME=/home/ray \
    PATH=/home/ray/app/.venv/bin:$PATH \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PIP_NO_CACHE_DIR=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    MLFLOW_DISABLE_TELEMETRY=true

# Ray runs its commands in a login shell, which resets PATH.
COPY --chown=1000 constraints.txt .
RUN python -m venv .venv \
    && echo 'PATH=/home/ray/app/.venv/bin:$PATH' >>~/.profile \
    && pip install --index-url "$TORCH_INDEX" "$(grep ^torch== constraints.txt)"
COPY --chown=1000 . .
RUN pip install --constraint constraints.txt '.[cluster,gcs,onnx,qlora]' \
    && python -c 'from loco_ray.english.symmetry import ensure_parser; ensure_parser()' \
    && loco-ray --version

CMD ["loco-ray", "--help"]
