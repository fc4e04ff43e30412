# Any base with Python 3.11 or later, its venv module and useradd will do.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY docs docs
COPY examples examples
COPY migrations migrations
COPY openapi openapi
COPY sdk sdk
RUN python -m venv /opt/trialbook \
    && /opt/trialbook/bin/pip install --no-cache-dir -c constraints.txt .

FROM ${BASE}
RUN useradd --uid 10001 --create-home trialbook
COPY --from=build /opt/trialbook /opt/trialbook
ENV PATH=/opt/trialbook/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/trialbook
EXPOSE 8000
ENTRYPOINT ["trialbook"]
CMD ["api", "--host", "0.0.0.0"]
