# One image serves as web, coordinator and node. Programs that connect need this Python version.
ARG PYTHON=3.11
FROM python:${PYTHON}-slim

RUN pip install --no-cache-dir 'uv>=0.14,<0.15' \
    && useradd --uid 1000 --create-home shoal \
    && install --directory --owner shoal --mode 700 /data
WORKDIR /app
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-cache --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-cache --no-dev --no-editable

ENV PATH=/app/.venv/bin:$PATH SHOAL_HOME=/data SHOAL_HEALTH_FILE=/tmp/shoal-health
USER shoal
WORKDIR /home/shoal
EXPOSE 8800
CMD ["shoal", "--help"]
