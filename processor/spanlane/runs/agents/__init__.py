"""Work out which agents ran, which steps each one owns, and how control passed between them."""
