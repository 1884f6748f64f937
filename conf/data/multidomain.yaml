# The it, koran, law and medical folders of Aharoni and Goldberg (2020), as they unpack.
root: ???
