format: jb-book
root: book/intro
parts:
  - caption: Start here
    chapters:
      - file: notebooks/first_network
      - file: notebooks/uncertainty
  - caption: The studies
    chapters:
      - file: notebooks/1_diagnostics
      - file: notebooks/2_cascade
      - file: notebooks/3_veneer
      - file: notebooks/4_reactor
      - file: notebooks/5_pores
      - file: notebooks/6_bca
      - file: notebooks/scorecard
  - caption: In practice
    chapters:
      - file: notebooks/which_interval
      - file: notebooks/recommended
      - file: notebooks/timber
      - file: notebooks/own_data
      - file: notebooks/soft_sensor
      - file: notebooks/drift
  - caption: The package
    chapters:
      - file: book/command_line
      - file: book/plant_tables
      - file: book/process_log
      - file: book/decisions
      - file: book/specification
      - file: book/updating
      - file: book/scikit_learn
      - file: book/files
      - file: book/publishing
      - file: book/model_format
      - file: book/method
      - file: book/benchmarks
  - caption: Appendices
    chapters:
      - glob: notebooks/appendix_*
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/reference
      - file: book/architecture
      - file: book/bibliography
