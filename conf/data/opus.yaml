# Any folder of DOMAIN/{train,dev,test}.LANG files, such as samples of OPUS.
root: ???
