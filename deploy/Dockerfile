# From the repository's root: docker build --file deploy/Dockerfile --tag ferrymq .
# The two bases must be of the same Debian release.
ARG BUILD_BASE=rust:1.95-bookworm
ARG RUN_BASE=debian:bookworm-slim

FROM $BUILD_BASE AS build
WORKDIR /src
COPY . .
RUN make dist && mkdir /unpacked && tar --extract --strip-components=1 --directory /unpacked --file target/dist/*.tar.gz

FROM $RUN_BASE
COPY --from=build /unpacked/bin/ferry /usr/local/bin/
COPY --from=build /src/LICENSE /usr/share/doc/ferrymq/
RUN useradd --uid 10001 --user-group --home-dir /var/lib/ferrymq --shell /usr/sbin/nologin ferrymq \
    && install -d -o ferrymq -g ferrymq -m 700 /var/lib/ferrymq \
    && install -d /etc/ferrymq/mqsc
USER 10001:10001
ENV FERRY_HOME=/var/lib/ferrymq FERRY_QM=QM1
VOLUME /var/lib/ferrymq
EXPOSE 1414/tcp 1414/udp 9414/tcp
HEALTHCHECK --interval=5s --timeout=20s --start-period=60s CMD ferry status "$FERRY_QM" >/dev/null || exit 1
CMD ["sh", "-c", "exec ferry run \"$FERRY_QM\" --port 1414 --http 0.0.0.0:9414 --mqsc /etc/ferrymq/mqsc $FERRY_OPTIONS"]
