title: Neural-network ensembles and their uncertainty
author: the ensembleuq authors
copyright: "2027"
exclude_patterns: [".*", _build]

execute:
  # The cache would not notice a change in the package, and would show stale numbers.
  execute_notebooks: force
  timeout: 900
  stderr_output: error

latex:
  use_jupyterbook_latex: false  # It would switch numfig, below, back on.

sphinx:
  local_extensions:
    chapters: book/_extensions
    reference: book/_extensions
    sliders: book/_extensions
  recursive_update: true
  config:
    # In full, to leave out Jupyter Book's sphinx_thebe, whose script fails on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - chapters
      - reference
      - sliders
    include_patterns: ["book/*.md", "notebooks/*.ipynb"]
    autodoc_default_options:
      members: true
      member-order: bysource
      exclude-members: set_fit_request, set_predict_request, set_score_request
    autodoc_typehints: none
    default_role: literal
    # Napoleon's own styles take the first of two attributes on one line for a type.
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_use_rtype: false
    # Without it, napoleon drops the trailing underscore of a fitted attribute's name.
    strip_signature_backslash: true
    # Our figure numbers would be mistaken for the papers', which the captions cite.
    numfig: false
    myst_heading_anchors: 3
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    nb_execution_show_tb: true
    nb_merge_streams: true
    # The copy of each claims table that is meant for the scorecard, not for the page.
    suppress_warnings: [mystnb.unknown_mime_type]
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_theme_options:
      navbar_persistent: []
      use_download_button: true
