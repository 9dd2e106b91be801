"""Star tables: reading, column names, measurements and writing. No TensorFlow."""
