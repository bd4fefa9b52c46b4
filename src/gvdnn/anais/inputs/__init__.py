"""The files of a data acquisition, read as events under our column names."""
