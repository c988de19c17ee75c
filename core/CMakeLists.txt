add_subdirectory(guest)
