"""Records the Python code of a Keras model as graphs. Importing any module here imports Keras."""
