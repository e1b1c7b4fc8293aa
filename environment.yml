name: rl-details
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - make
  - numpy
  - scipy
  - pandas
  - pytorch-cpu
  - matplotlib-base
  - jupyterlab
  - ipywidgets
  - papermill
  - nbval
  - pip:
      # The same simulator as `make env`, then this package with whatever else it needs.
      - mujoco==4.2.0
      - gymnasium==1.4.0
      - --editable .[study,dev]
