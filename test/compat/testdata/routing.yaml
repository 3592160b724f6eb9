url: https://remit.example.com
forges:
  - kind: gitea
    url: http://127.0.0.1:36035
    token: {env: FORGE_TOKEN}
    repositories:
      - name: acme/gitops
        aliases: [ssh://git@mirror.example.com/gitops]
teams:
  shop: {channels: [shop]}
  search: {owners: ["@acme/discovery"], channels: [search]}
routes:
  - {team: search, namespace: search*, cluster: production}
  - {team: shop, repository: acme/gitops, path: apps/shop}
channels:
  shop: {slack: {env: SHOP_URL}}
  search: {webhook: http://127.0.0.1:34459/search, secret: {env: SEARCH_KEY}}
  platform: {slack: {file: platform-url}}
fallback: [platform]
render:
  chartRepositories: [https://charts.example.com]
  bases: [https://git.example.com/acme/bases]
settle: 1s
digest: 1s
retention: 36500d
