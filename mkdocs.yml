# The manual as a site. README.md says how to build it.
site_name: predtask
use_directory_urls: false # so that links work from a folder on disk
strict: true
hooks: [docs/site/hooks.py]
exclude_docs: |
  requirements.txt
  site/*.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the default fonts come from the internet
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
extra_css: [site/style.css]
extra:
  generator: false
  polyfills: [search/worker.js] # hooks.py writes it

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          paths: [experiment]
          options:
            allow_inspection: false # the source is read, never imported
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            line_length: 80
            members_order: __all__
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false

markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tasklist
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # the same anchors as on GitHub

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Scan day: scan-day.md
  - How-tos:
      - Design a study:
          - how-to/change-the-protocol.md
          - how-to/make-a-variant.md
          - how-to/add-steps.md
          - how-to/texts.md
          - how-to/plan-a-study.md
          - how-to/preregister.md
          - how-to/crossover.md
      - Set up the lab:
          - how-to/set-up-a-rig.md
          - how-to/windows-stick.md
          - how-to/event-markers.md
      - Collect data:
          - how-to/run-a-visit.md
          - how-to/copy-between-computers.md
          - how-to/correct-records.md
          - how-to/run-online.md
          - how-to/prolific.md
          - how-to/sona.md
      - Analyse behaviour:
          - how-to/fit-models.md
          - how-to/compare-groups.md
          - how-to/fit-other-logs.md
          - how-to/write-a-paper.md
      - Analyse the brain:
          - how-to/export-to-bids.md
          - how-to/first-level-glm.md
          - how-to/own-glm-design.md
          - how-to/correlate.md
      - Write code:
          - how-to/use-python.md
          - how-to/own-model.md
          - how-to/own-task.md
  - Reference:
      - General:
          - reference/commands.md
          - reference/glossary.md
          - reference/performance.md
      - Running a study:
          - reference/study.md
          - reference/protocol.md
          - reference/variants.md
          - reference/steps.md
          - reference/bandit.md
          - reference/texts.md
          - reference/rig.md
          - reference/panel.md
          - reference/markers.md
          - reference/online.md
          - reference/browsers.md
          - reference/scripts.md
          - reference/data.md
      - Behaviour:
          - reference/report.md
          - reference/screening.md
          - reference/plan.md
          - reference/verdict.md
          - reference/twins.md
          - reference/models.md
          - reference/designs.md
          - reference/tables.md
          - reference/planning.md
      - fMRI:
          - reference/fmri.md
          - reference/bids.md
          - reference/glm.md
      - Python:
          - reference/python.md
          - reference/own-task.md
          - reference/api.md
  - Developers:
      - developer/architecture.md
      - developer/adding-a-task.md
      - developer/checks.md
      - developer/manual.md
