name: spending-report
version: 1.0.0
capabilities:
  - fs-read:$paths
tags: [csv, xlsx, spending, chart]
