apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: pinned, namespace: shop}
spec:
  chart:
    spec:
      sourceRef: {kind: HelmRepository, name: charts}
      version: 1.4.2-rc.1
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: in-git, namespace: shop}
spec:
  chart:
    spec:
      sourceRef: {kind: GitRepository, name: charts}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: range, namespace: shop}
spec:
  chart:
    spec:
      sourceRef: {kind: HelmRepository, name: charts}
      version: 1.4.x # want "is a range"
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: short, namespace: shop}
spec:
  chart:
    spec:
      sourceRef: {kind: HelmRepository, name: charts}
      version: "1.4" # want "is a range"
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: newest, namespace: shop}
spec:
  chart:
    spec: {sourceRef: {kind: HelmRepository, name: charts}} # want "no version"
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: tagged, namespace: shop}
spec:
  chartRef: {kind: OCIRepository, name: tagged}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: tagged, namespace: shop}
spec:
  ref: {tag: 1.4.2}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: following, namespace: shop}
spec:
  chartRef: {kind: OCIRepository, name: following} # want "does not name a digest or one version"
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: following, namespace: shop}
spec:
  ref: {tag: 1.4.2, semver: ">=1"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shared, namespace: shop}
spec:
  chartRef: {kind: HelmChart, name: shared, namespace: charts} # want "the HelmChart shared has the version"
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmChart
metadata: {name: shared, namespace: charts}
spec:
  version: "*"
  sourceRef: {kind: HelmRepository, name: charts}
