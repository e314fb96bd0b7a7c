FROM python:3.13-slim

ENV PYTHONUNBUFFERED=1 BAYESD_CACHE_DIR=/home/bayesd/cache
RUN useradd --create-home --uid 1000 bayesd

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt /source

USER bayesd
WORKDIR /home/bayesd
# Compiles for the builder's processor. A worker on another kind compiles again when it starts.
RUN python -c "import worker.pool; worker.pool.load()"

EXPOSE 8000
CMD ["bayesd", "api", "--host", "0.0.0.0"]
