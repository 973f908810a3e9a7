load_from:
  - python_module:
      module_name: screening_assets.definitions
      location_name: screening_assets
