"""What reading and training both use: errors, files, workers, pictures, tables and the model file."""
