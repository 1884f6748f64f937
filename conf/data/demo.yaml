# The gettext catalog that the `demo` extra installs.
root: null
