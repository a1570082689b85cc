# The manual as a site. docs/architecture.md says how to build it.
site_name: zcube-testbed
site_description: ZCube against rail-optimised fat-trees, with real KV-cache traffic on Mininet and Open vSwitch
site_dir: build/site
strict: true

theme:
  name: material
  font: false # the theme's fonts would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [site.css]
extra_javascript: [site.js]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as a git host makes, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)' # so that `load` finds `workload.load=0.8`
  - mkdocstrings:
      handlers:
        python:
          # The source is read, not imported. zcube.testbed and the like are found by the links of scripts/setup --dev.
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            show_labels: false
            show_attribute_values: false
            members_order: source
            filters: ["!^_"]
            line_length: 80

nav:
  - Home: index.md
  - Start here:
      - For students: students.md
      - For researchers: researchers.md
      - For engineers: engineers.md
      - Primer: primer.md
      - Tutorial: tutorial.md
  - Install:
      - setup.md
      - vm.md
      - troubleshooting.md
  - Describe an experiment:
      - scenarios.md
      - fabrics.md
      - policies.md
      - failures.md
      - files.md
  - Choose the traffic:
      - serving.md
      - experts.md
      - compute.md
      - models.md
      - traces.md
      - collectives.md
      - moe.md
      - standard-workloads.md
      - real-software.md
  - Choose an engine:
      - emulation.md
      - lossless.md
      - roce.md
  - Read the results:
      - results.md
      - view.md
      - reproducing.md
  - Run a study:
      - sweeps.md
      - plugins.md
      - search.md
      - other-tools.md
  - Plan a cluster:
      - capacity.md
      - planning.md
      - configs.md
      - cabling.md
  - Work on a live fabric:
      - shell.md
      - controllers.md
  - Take or teach the course:
      - course.md
      - teaching.md
      - grading.md
      - own-labs.md
  - Check the evidence:
      - claims.md
      - performance.md
      - roce-accuracy.md
  - Look something up:
      - commands.md
      - python.md
      - glossary.md
      - architecture.md
