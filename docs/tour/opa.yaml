# A stock OPA that pulls both bundles, verifies their signatures, and long-polls for changes.
services:
  remit:
    url: ${REMIT_SERVER}
keys:
  remit: {algorithm: ES256} # The key itself comes from --set-file.
bundles:
  cluster:
    service: remit
    resource: bundles/stable/cluster.tar.gz
    signing: {keyid: remit, scope: cluster}
    polling: {long_polling_timeout_seconds: 60}
  forge:
    service: remit
    resource: bundles/stable/forge.tar.gz
    signing: {keyid: remit, scope: forge}
    polling: {long_polling_timeout_seconds: 60}
