# `make image` builds this. Its context has the static binaries in bin/, and an empty data/.
FROM scratch
COPY bin/ /bin/
# A new volume takes its owner from the directory that it is mounted over.
COPY --chown=65532:65532 data/ /data/
USER 65532:65532
ENV PATH=/bin SHARDD_DATA=/data
EXPOSE 7400 7401
ENTRYPOINT ["shardd"]
CMD ["serve"]
