# For those who get their Python from conda.
#   conda env create -f environment.yml && conda activate ensembleuq && make book
name: ensembleuq
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.15
  - make
  - pip
  - pip:
      - -e .[dev]
