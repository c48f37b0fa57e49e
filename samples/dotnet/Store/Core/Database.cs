using Microsoft.EntityFrameworkCore;

namespace Store;

public sealed class Product
{
    public const int Count = 200;

    public int Id { get; set; }
    public int Category { get; set; }
    public string Name { get; set; } = "";
    public double Price { get; set; }
}

public sealed class PriceChange
{
    public const int Count = 50_000;

    public int Id { get; set; }
    public string Reason { get; set; } = "";
}

sealed class StoreDb(DbContextOptions<StoreDb> options) : DbContext(options)
{
    public DbSet<Product> Products => Set<Product>();
    public DbSet<PriceChange> PriceChanges => Set<PriceChange>();
}

/// <summary>A SQLite database that lasts as long as the service.</summary>
sealed class DatabaseFile : IDisposable
{
    readonly string path = Path.GetTempFileName();

    public string ConnectionString => $"Data Source={path}";

    public void Fill(IServiceProvider services)
    {
        using StoreDb db = services.GetRequiredService<IDbContextFactory<StoreDb>>().CreateDbContext();
        db.Database.ExecuteSql($"""
            CREATE TABLE Products (Id INTEGER PRIMARY KEY, Category INTEGER, Name TEXT, Price REAL);
            CREATE TABLE PriceChanges (Id INTEGER PRIMARY KEY, Reason TEXT);
            WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {PriceChange.Count})
                INSERT INTO PriceChanges SELECT i, 'supplier list ' || i FROM n;
            INSERT INTO Products SELECT Id, Id % 20, 'Product ' || Id, 5 + Id / 10.0
                FROM PriceChanges LIMIT {Product.Count};
            """);
    }

    public void Dispose() => File.Delete(path);
}
