# micromamba create -f environment.yml && micromamba activate bsync
# These are the dependencies in pyproject.toml, and a test keeps the two in step.
name: bsync
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - click>=8.1
  - filelock>=3.12
  - ipykernel>=6.29
  - ipython>=8.20
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jsonschema>=4.21
  - jupyter_client>=8.6
  - jupyterlab>=4
  - matplotlib-base>=3.9
  - msgspec>=0.21
  - nbclient>=0.10
  - nbconvert>=7.16.5
  - nbformat>=5.10
  - numpy>=2
  - pandas>=2.2.2
  - papermill>=2.6
  - pillow>=11
  - psutil>=6
  - pydantic>=2.9
  - referencing>=0.31
  - scipy>=1.15
  - seaborn>=0.13.2
  - tenacity>=9
  - tqdm>=4.66
  - traitlets>=5.14
  - pip:
      - httpx2>=2.7
      - python-calamine>=0.3
      - typst>=0.15
      - --editable .
