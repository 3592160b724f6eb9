name: the minute before
parameters:
  timeZone: Europe/Berlin
  periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
now: "2030-12-19T22:59:00Z"
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: the first minute in Berlin
parameters:
  timeZone: Europe/Berlin
  periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
now: "2030-12-19T23:00:00Z"
after:
  - apiVersion: v1 # want "for the holidays"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: the last minute
parameters:
  timeZone: Europe/Berlin
  periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
now: "2031-01-02T22:59:00Z"
after:
  - apiVersion: v1 # want "frozen"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: the minute after
parameters:
  timeZone: Europe/Berlin
  periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
now: "2031-01-02T23:00:00Z"
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: the team approves
parameters:
  timeZone: Europe/Berlin
  periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
now: "2030-12-24T12:00:00Z"
pr: {approvals: [pete], teams: {platform: [pete]}}
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: a member wrote it
parameters:
  timeZone: Europe/Berlin
  periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
now: "2030-12-24T12:00:00Z"
pr: {author: pete, teams: {platform: [pete]}}
after:
  - apiVersion: v1 # want "frozen"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: nothing is deployed
parameters:
  timeZone: Europe/Berlin
  periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
now: "2030-12-24T12:00:00Z"
changes: [{path: README.md, status: modified}]
---
name: Friday at 15:00 in winter
parameters:
  timeZone: America/New_York
  weekly: [{from: "Fri 16:00", until: "Mon 08:00"}]
now: "2030-01-04T20:00:00Z"
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: Friday at 16:00 in summer
parameters:
  timeZone: America/New_York
  weekly: [{from: "Fri 16:00", until: "Mon 08:00"}]
now: "2030-07-05T20:00:00Z"
after:
  - apiVersion: v1 # want "from Fri 16:00"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: Monday at 07:59
parameters:
  timeZone: America/New_York
  weekly: [{from: "Fri 16:00", until: "Mon 08:00"}]
now: "2030-07-08T11:59:00Z"
after:
  - apiVersion: v1 # want "frozen"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: Monday at 08:00
parameters:
  timeZone: America/New_York
  weekly: [{from: "Fri 16:00", until: "Mon 08:00"}]
now: "2030-07-08T12:00:00Z"
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: the ends are swapped # want "ends before it starts"
parameters: {periods: [{from: "2031-01-02", until: "2030-12-20"}]}
