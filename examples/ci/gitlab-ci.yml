# Copy to .gitlab-ci.yml, and set the variable TRT_TRIAGE to what pip should install: a wheel, a folder or a git URL.
.trt-triage:
  image: python:3.12
  before_script:
    - pip install "$TRT_TRIAGE"

tensorrt:
  extends: .trt-triage
  parallel: 2
  variables:
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: trt-triage-$CI_NODE_INDEX
    paths: [.cache/trt-triage]
    when: always
  script:
    - trt-triage check models/ --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --save "shards/$CI_NODE_INDEX.json"
  artifacts:
    when: always
    paths: [shards/]

tensorrt-report:
  extends: .trt-triage
  needs: [tensorrt]
  when: always
  script:
    - trt-triage report shards/*.json --save report.html --save junit.xml
  artifacts:
    when: always
    expose_as: TensorRT report
    paths: [report.html]
    reports:
      junit: junit.xml
