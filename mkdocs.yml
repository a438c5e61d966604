site_name: poolcnn
theme:
  name: material
  font: false
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Tour: index.md
  - Your images:
      - classifier.md
      - inspection.md
      - large-images.md
      - data.md
      - command-line.md
      - model-files.md
      - onnx.md
      - accuracy.md
  - The paper:
      - notation.md
      - training.md
      - models.md
      - lemmas.md
      - lean-form.md
      - rewriting-onnx.md
      - lemma-checks.md
      - experiments.md
      - coverage.md
  - performance.md
  - gpu.md
  - api.md
  - architecture.md
