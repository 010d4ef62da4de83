//! Our streams against those of AMD's aqlprofile library.

mod aqlprofile;
mod departures;
mod goldens;
mod live;
