//! wavetap's decoder behind version 1 of AMD's decoder ABI.
