"""Information rates of dependent observations: spectra and Markov chains."""
