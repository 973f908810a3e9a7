"""Files in, tidy objects out: plate maps, wells, file names, images, tables and force curves."""
